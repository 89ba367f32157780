-- Stripped chunks all have one name, and still are told apart. --> lua>=5.3
local function stripped(code) return load(string.dump(load(code), true)) end
local one, other = stripped "\n\nfunction one() return 1 end", stripped "\n\nfunction two() end"
one() other()
for _ = 1, 3 do _G.one() end
for _ = 1, 4 do _G.two() end
--> [?:3] calls=3,4
