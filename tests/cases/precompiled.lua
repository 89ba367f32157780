-- Reloads of one definition share a row, from source or precompiled.
local source = "local M = {}\nfunction M.twice(x) return 2 * x end\nreturn M"
local dumped = string.dump(load(source, "@module.lua"))
for _ = 1, 10 do
  load(source, "@module.lua")().twice(1)
  load(dumped)().twice(1)
  collectgarbage()
end
--> [module.lua:0] calls=20 name=<main>
--> [module.lua:2] calls=20 name=M.twice

-- Stripped chunks all have one name, and still are told apart.
local function stripped(code) return load(string.dump(load(code), true)) end
local one, other = stripped "\n\nfunction one() return 1 end", stripped "\n\nfunction two() end"
one() other()
for _ = 1, 3 do _G.one() end
for _ = 1, 4 do _G.two() end
--> [?:3] calls=3,4

-- So are two definitions on a line that have the same code.
local twins = { function() end, function() end } --> calls=1,2
twins[1]() twins[2]() twins[2]()
