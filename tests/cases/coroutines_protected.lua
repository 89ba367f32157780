-- A coroutine yields across pcall, and then fails inside it. --> lua>=5.2
local function leaf() end --> calls=3 callers=protected
local function protected() --> calls=1 callers=pcall
  for _ = 1, 3 do
    coroutine.yield()
    leaf()
  end
  error "late"
end
local function caught() end --> calls=1 callers=inner
local function inner() pcall(protected) caught() end --> calls=1 callers=coroutine.resume
local function outer() --> calls=1 callees=coroutine.create,coroutine.resume,coroutine.yield
  local co = coroutine.create(inner)
  while coroutine.resume(co) do coroutine.yield() end
end
local co = coroutine.create(outer)
while coroutine.resume(co) do end
