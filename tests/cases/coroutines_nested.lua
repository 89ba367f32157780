-- Coroutines nest as deep as Lua allows, and each yields to its own resumer.
local deepest = 0
local function nest(depth)
  deepest = depth
  coroutine.resume(coroutine.create(nest), depth + 1)
end
nest(1)
print(deepest)

local function leaf() end --> calls=3 callers=inner
local function inner() --> calls=1 callers=coroutine.resume
  for _ = 1, 3 do
    coroutine.yield()
    leaf()
  end
  error "late"
end
local function outer() --> calls=1 callees=coroutine.create,coroutine.resume,coroutine.yield
  local co = coroutine.create(inner)
  while coroutine.resume(co) do coroutine.yield() end
end
local co = coroutine.create(outer)
while coroutine.resume(co) do end

-- A yield that fails switches nothing.
local function sorts() table.sort({ 1, 2 }, coroutine.yield) end --> calls=1
local function goes_on() end --> calls=2 callers=<main>,refused
local function refused() print(pcall(sorts)) goes_on() end
coroutine.wrap(refused)()
print(pcall(coroutine.yield))
goes_on()
