-- A finalizer that fails gives no event, and the interrupted function just goes on. --> lua>=5.4
local function make(fail)
  setmetatable({}, { __gc = fail })
  for _ = 1, 20 do local _ = {} end
end
local failures = {}
for i = 1, 20 do failures[i] = load("local t = nil; return t.x --" .. ("x"):rep(i * 20)) end
local maker = load(string.dump(make))
for i = 1, 1000 do
  make(failures[i % 20 + 1])
  maker(failures[i % 20 + 1])
end
print "done" --> [print] calls=1
