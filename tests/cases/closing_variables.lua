-- A variable's handler runs where its block ends, or beneath what catches an error. --> lua>=5.4
local function fail() error("no") end --> calls=100 callees=error
local function release() end --> calls=100 callers=pcall
local function guarded() --> calls=100 callees=fail,setmetatable
  local _ <close> = setmetatable({}, { __close = release })
  fail()
end
for _ = 1, 100 do pcall(guarded) end

local constant <const> = function() end --> calls=10 name=constant callers=<main>
local closable = setmetatable({}, { __close = constant })
for _ = 1, 10 do
  do local _ <close> = closable end --> fallbacks=10
end
