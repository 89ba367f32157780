-- Lua 5.1 keeps its frames in an array, which moves when it grows and when the gc shrinks it.
local function leaf() end --> calls=24 callers=down
local function down(n, at_bottom) --> calls=36612 callers=<main>,down,task
  if n > 0 then down(n - 1, at_bottom) else leaf() at_bottom() leaf() end
  if n == 3 then collectgarbage() collectgarbage() end
end
local function shrink() for _ = 1, 12 do collectgarbage() end end --> calls=12 callers=<main>,task
local function nothing() end --> calls=6 callers=down
local function task(depth) down(depth, coroutine.yield) shrink() end --> calls=6

for _, depth in ipairs { 100, 1000, 5000, 100, 1000, 5000 } do
  down(depth, nothing)
  local resume = coroutine.wrap(task)
  resume(depth * 2)
  shrink()
  resume()
end

-- It also moves between an error and the next event.
local function falls(n) if n == 0 then error "bottom" end falls(n - 1) end --> calls=15003
local function afterwards() end --> calls=3 callers=<main>
for _ = 1, 3 do
  pcall(falls, 5000)
  for _ = 1, 100000 do local _ = {} end
  afterwards()
end
