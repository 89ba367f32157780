-- A finalizer's error is thrown in the function that it interrupted. --> lua<=5.3
local function fail() error("in a finalizer", 0) end
local function drop() --> calls=20 callers=collect
  if newproxy then
    getmetatable(newproxy(true)).__gc = fail
  else
    setmetatable({}, { __gc = fail })
  end
end
local function collect() drop() collectgarbage() collectgarbage() end --> calls=20 callers=pcall
local function afterwards() end --> calls=20 callers=<main>
for _ = 1, 20 do
  collectgarbage()
  print(pcall(collect))
  afterwards()
end
