-- Declared globals and named varargs have instructions of their own. --> lua>=5.5
global <const> *
global function declared() end --> calls=1 name=declared
global assigned = function() end --> calls=1 name=assigned
global later
later = function() end --> calls=1 name=later
pcall(declared) pcall(assigned) pcall(later)

local function indexed(...rest) --> calls=10 name=indexed
  return rest[1] + rest.n --> hits=10 fallbacks=0 c_calls=0
end
local function kept(first, ...rest) --> calls=10 name=kept callees=indexed
  rest[1] = first
  local _ = rest
  return indexed(...)
end
local sum = 0
for i = 1, 10 do sum = sum + kept(i, 0, 0) end
print(sum)

local function twice() global declared = 1 end --> calls=1 callers=pcall
print(pcall(twice))

-- A long string that string.rep makes keeps its characters elsewhere, also as a chunk's name.
load("return 1", "@" .. ("./"):rep(1000) .. "long.lua")()
local list = table.create(10) --> [table.create] calls=1
