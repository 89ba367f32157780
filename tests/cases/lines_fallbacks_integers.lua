-- The operators on integers have fallbacks too. --> lua>=5.3
local function yes() return true end
local meta = {}
for name in ("idiv band bor bxor shl shr bnot"):gmatch "%a+" do meta["__" .. name] = yes end
local a, b, x = setmetatable({}, meta), setmetatable({}, meta), 0
for i = 1, 10 do
  x = a // b, a & b, a | 1, a ~ b, 1 << a, a >> 1, ~a --> hits=10 fallbacks=70 c_calls=0
  x = i // 2, i & 1, 1 << i, ~i --> fallbacks=0
end
