-- A fallback is a call of a metamethod that an instruction other than a call makes.
local function yes() return true end
local meta = { __call = yes, __index = yes, __newindex = yes, __close = yes, __len = yes }
for name in ("add sub mul div mod pow unm idiv band bor bxor shl shr bnot concat eq lt le"):gmatch "%a+" do
  meta["__" .. name] = yes
end
local a, b, key, x = setmetatable({}, meta), setmetatable({}, meta), "key", 0
local plain = setmetatable({}, { __index = { field = 1 }, __newindex = {} })
local chained, in_c = setmetatable({}, { __index = a }), setmetatable({}, { __index = rawget })
local function global(_ENV) return function() unknown = unknown end end --> fallbacks=20
local function fail() return nil + 1 end --> fallbacks=0 c_calls=0
local function two(_, n) if n < 2 then return n + 1 end end
local function pauses() local _ = setmetatable({}, { __add = coroutine.yield }) + 1 end --> fallbacks=10
for _ = 1, 10 do
  x = a + 1, a - b, 2 * a, a / 0.5, a % b, a ^ b, -a, a // b --> hits=10 fallbacks=80 c_calls=0
  x = a & b, a | 1, a ~ b, 1 << a, a >> 1, ~a --> fallbacks=60
  x = a == b, a < b, a <= 1, 1 < a, a == a --> fallbacks=40
  x = a.field, a[1], a[key], #a, "s" .. a --> fallbacks=50
  a.field, a[1], a[key] = 1, 2, 3 --> fallbacks=30
  pcall(function() a:method() end) --> fallbacks=10 c_calls=10
  global(a)() --> fallbacks=0
  do local _ <close> = a end --> fallbacks=10
  x = chained.field --> fallbacks=10
  x = in_c.field --> fallbacks=10 c_calls=10
  x = "10" + 1 --> fallbacks=10 c_calls=10

  x = _ + 1, _ < 2, #key, key .. _, plain.field --> fallbacks=0 c_calls=0
  plain.other = a() --> fallbacks=0 c_calls=0
  x = key:len() --> fallbacks=0 c_calls=10
  for _ in two, nil, 0 do end --> fallbacks=0 c_calls=0
  x = table.unpack(a, 1, 3) --> fallbacks=0 c_calls=10
  xpcall(fail, yes) --> fallbacks=0 c_calls=10
  local resume = coroutine.wrap(pauses) resume() resume() --> fallbacks=0 c_calls=30
end

-- The count holds once the function is hot.
for _ = 1, 100000 do
  x = a + 1 --> hits=100000 fallbacks=100000
end
