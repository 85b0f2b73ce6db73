return once_each(#ARGV - 2, function(i) return call('XADD', stream, '*', 'job', ARGV[i + 1]) end)
