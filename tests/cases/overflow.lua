-- A stack overflow, in Lua or in C, with a handler or in one, leaves the counts exact.
local wrap = coroutine.wrap
if _VERSION == "Lua 5.1" then -- the body of a coroutine cannot be a C function there
  wrap = function(f) return coroutine.wrap(function(...) return f(...) end) end
end
local function handler() return "handled" end --> calls=3
local function in_lua(a, b, c, d, e, f) return 1 + in_lua(a, b, c, d, e, f) end
local function in_c() string.gsub("x", "x", in_c) end
print(xpcall(in_lua, handler))
print(xpcall(in_c, handler))
print(wrap(xpcall)(in_lua, handler))
print((xpcall(error, in_lua)))
print((xpcall(error, error)))
local function afterwards() end --> calls=1 callers=<main>
afterwards()
