-- repeat.lua COUNT SCRIPT runs a script so many times.
for _ = 1, tonumber(arg[1]) do dofile(arg[2]) end
