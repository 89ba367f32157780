-- Reloads of one definition share a row, from source or precompiled.
local load = loadstring or load
local source = "local M = {}\nfunction M.twice(x) return 2 * x end\nreturn M"
local dumped = string.dump(load(source, "@module.lua"))
for _ = 1, 10 do
  load(source, "@module.lua")().twice(1)
  load(dumped)().twice(1)
  collectgarbage()
end
--> [module.lua:0] calls=20 name=<main>
--> [module.lua:2] calls=20 name=M.twice

-- Two definitions on a line are told apart, even if they have the same code.
local twins = { function() end, function() end } --> calls=1,2
twins[1]() twins[2]() twins[2]()
