//! Finding the floats that JSON cannot hold, which serde_json would write as `null`.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::io;

use serde::Serialize;
use serde::ser::{self, Serializer};
use serde_json::ser::Formatter;

/// Compact JSON that notes whether it wrote a `null`. Only then is a value worth searching.
pub(super) struct NotingNull<'a>(pub(super) &'a mut bool);

impl Formatter for NotingNull<'_> {
    #[inline]
    fn write_null<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.0 = true;
        writer.write_all(b"null")
    }
}

/// Whether `value` has a NaN or an infinity. For a type without floats this compiles to next to nothing.
pub(crate) fn any_not_finite<T: Serialize + ?Sized>(value: &T) -> bool {
    let found = Cell::new(false);
    // A `Serialize` that works only once may fail now, which says nothing about its floats.
    let _ = value.serialize(Search(&found));
    found.get()
}

#[derive(Clone, Copy)]
struct Search<'a>(&'a Cell<bool>);

/// Methods that have nothing to look at.
macro_rules! pass {
    (|$search:tt| $result:expr => $output:ty; $($method:ident($($arg:ty),*))*) => {$(
        #[inline]
        fn $method(self $(, _: $arg)*) -> Result<$output, fmt::Error> {
            let $search = self;
            Ok($result)
        }
    )*};
}

/// Methods whose last argument is searched.
macro_rules! descend {
    ($this:ty; $($method:ident($($arg:ty),*))*) => {$(
        #[inline]
        fn $method<T: Serialize + ?Sized>(self: $this $(, _: $arg)*, value: &T) -> fmt::Result {
            value.serialize(Search(self.0))
        }
    )*};
}

macro_rules! compounds {
    ($($compound:ident: $($method:ident $args:tt)+;)*) => {$(
        impl ser::$compound for Search<'_> {
            type Ok = ();
            type Error = fmt::Error;
            descend!(&mut Self; $($method $args)+);
            pass!(|_| () => (); end());
        }
    )*};
}

type Name = &'static str;

impl Serializer for Search<'_> {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    #[inline]
    fn serialize_f32(self, number: f32) -> fmt::Result {
        self.serialize_f64(number.into())
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> fmt::Result {
        self.0.set(self.0.get() || !number.is_finite());
        Ok(())
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> fmt::Result {
        Ok(())
    }

    descend!(Self; serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name));

    pass!(|_| () => ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    );

    pass!(|search| search => Self;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    );
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Name);
    SerializeStructVariant: serialize_field(Name);
}
