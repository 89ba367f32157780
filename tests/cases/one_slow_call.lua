-- A hot function's one slow call is seen, and a rare, short function gets a real figure.
local function hot(slow) --> calls=1000000 max>0.04
  if slow then
    local stop = os.clock() + 0.1
    repeat for _ = 1, 20000 do end until os.clock() >= stop
  end
end
local function rare() for _ = 1, 2000 do end end --> calls=5 excl>0.000002 max>0.0000004
for i = 1, 1000000 do
  hot(i == 700000)
  if i % 200000 == 0 then rare() end
end
