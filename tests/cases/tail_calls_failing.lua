-- The message handler of a tail call that fails is called above its caller, and replaces nothing.
local function note() end --> calls=300 callers=handler
local function handler(message) note() return message end --> calls=300 callers=by_field,by_value
local function by_value(f) return f() end --> calls=200 callees=handler
local function by_field() return string.missing(1, 2) end --> calls=100 callees=handler
local function direct() by_value(nil) end --> calls=100 callees=by_value
local function chained() return by_value(42) end --> calls=100 callees=by_value
local function afterwards() end --> calls=300 callers=<main>
for _ = 1, 100 do
  for _, f in ipairs { direct, chained, by_field } do
    xpcall(f, handler)
    afterwards()
  end
end
print(xpcall(function() return string.missing() end, debug.traceback))
