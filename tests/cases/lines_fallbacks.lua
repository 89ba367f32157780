-- A fallback is a call of a metamethod that an instruction other than a call makes.
local function yes() return true end
local meta = { __call = yes, __index = yes, __newindex = yes }
for name in ("add sub mul div mod pow unm len concat eq lt le"):gmatch "%a+" do
  meta["__" .. name] = yes
end
local a, b, key, x = setmetatable({}, meta), setmetatable({}, meta), "key", 0
local plain = setmetatable({}, { __index = { field = 1 }, __newindex = {} })
local chained, in_c = setmetatable({}, { __index = a }), setmetatable({}, { __index = rawget })
local function within(_ENV) return function() unknown = unknown end end --> fallbacks=20
local function fail() return nil + 1 end --> fallbacks=0 c_calls=0
local function two(_, n) if n < 2 then return n + 1 end end
local function pauses() local _ = setmetatable({}, { __add = coroutine.yield }) + 1 end --> lua>=5.2 fallbacks=10
local unpack, setfenv = table.unpack or unpack, setfenv or function(f) return f end
for _ = 1, 10 do
  x = a + 1, a - b, 2 * a, a / 0.5, a % b, a ^ b, -a --> hits=10 fallbacks=70 c_calls=0
  x = a == b, a < b, a <= b, a == a --> fallbacks=30
  x = a.field, a[1], a[key], "s" .. a --> fallbacks=40
  x = #a --> lua=5.1 fallbacks=0 lua>=5.2 fallbacks=10
  a.field, a[1], a[key] = 1, 2, 3 --> fallbacks=30
  pcall(function() a:method() end) --> fallbacks=10 c_calls=10
  setfenv(within(a), a)() --> fallbacks=0
  x = chained.field --> fallbacks=10
  x = in_c.field --> fallbacks=10 c_calls=10
  x = "10" + 1 --> lua<=5.3 fallbacks=0 c_calls=0 lua>=5.4 fallbacks=10 c_calls=10

  x = _ + 1, _ < 2, #key, key .. _, plain.field --> fallbacks=0 c_calls=0
  plain.other = a() --> fallbacks=0 c_calls=0
  x = key:len() --> fallbacks=0 c_calls=10
  for _ in two, nil, 0 do end --> fallbacks=0 c_calls=0
  x = unpack(a, 1, 3) --> fallbacks=0 c_calls=10
  xpcall(fail, yes) --> fallbacks=0 c_calls=10
  if _VERSION ~= "Lua 5.1" then
    x = a <= 1, 1 < a --> lua>=5.2 fallbacks=20
    local resume = coroutine.wrap(pauses) resume() resume() --> lua>=5.2 fallbacks=0 c_calls=30
  end
end

-- The count holds once the function is hot.
for _ = 1, 100000 do
  x = a + 1 --> hits=100000 fallbacks=100000
end
