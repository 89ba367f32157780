-- generate.lua SEED [CALLS [plain]]: prints a program that mixes every way to enter and leave a
-- function, for the Lua that runs this. A plain one sets no hook and never overflows the stack.
--
-- The program's functions are f1, f2 and so on. Each is told which of them is nearest beneath it on
-- the stack, or 0 where `detached` is nearer. At the end the program prints "CALLER CALLEE CALLS"
-- for every pair. Its argument is how many times to run; the default is once.
math.randomseed(assert(tonumber(arg[1])))
local FUNCTIONS, DEPTH, CALLS = 16, 7, tonumber(arg[2]) or 20000
local MINOR = tonumber(_VERSION:match "%d$")

local prelude = [[
probe, load_text = require "probe", loadstring or load
counts, calls, hook_events, waiting, hooked = {}, 0, 0, {}, {}
function count(from, to)
  calls = calls + 1
  counts[from * 100 + to] = (counts[from * 100 + to] or 0) + 1
end
function detached(f, depth) pcall(f, depth, 0) end
function closing(f, depth)
  return setmetatable({}, { __close = function() detached(f, depth) end })
end
function body(f, depth, from) return function() f(depth, from) end end
function keep(co) waiting[calls % 8] = co end
function take()
  local co = waiting[calls % 8]
  waiting[calls % 8] = nil
  return co or coroutine.create(_VERSION == "Lua 5.1" and function() end or type)
end
function finished()
  local co = coroutine.create(function() end)
  coroutine.resume(co)
  return co
end
-- Lua 5.1 finds a hook by its thread's address, which a new thread might get after a collection.
function pin() hooked[coroutine.running() or "main"] = true end
function on_event() hook_events = hook_events + 1 end
function overflow() string.gsub("x", "x", overflow) end
function ping(n) if n > 0 then return pong(n - 1) end end
function pong(n) return ping(n) end
]]

local function since(minor, statement, older) return MINOR >= minor and statement or older end

-- Where Lua cannot say whether a yield would work, one that does not is an error like any other.
local may_yield = since(3, "coroutine.isyieldable()", "calls % 2 == 0")

-- F stands for some function, and ARGS for its arguments.
local statements = {
  "F(ARGS)",
  "F(ARGS) F(ARGS)",
  "pcall(F, ARGS)",
  since(2, "xpcall(F, function() detached(F, 1) end, ARGS)",
    "xpcall(body(F, ARGS), function() detached(F, 1) end)"),
  "if calls % 5 == 0 then error 'thrown' end",
  "if calls % 7 == 0 then local _ = nil + 1 end",
  since(4, "local _ <close> = closing(F, depth - 2)",
    "xpcall(function() return missing() end, function() pcall(F, ARGS) end)"),
  "probe.call(F, ARGS)",
  "probe.catch(0, F, ARGS)",
  "probe.on_main(F, ARGS)",
  "table.sort({ 1, 2 }, body(F, ARGS))",
  "local _ = setmetatable({}, { __index = body(F, ARGS) }).missing",
  "for _ in body(F, ARGS) do end",
  "load(body(F, ARGS))",
  "coroutine.wrap(F)(ARGS)",
  "local co = coroutine.create(F) coroutine.resume(co, ARGS) keep(co)",
  "local co = coroutine.create(F) coroutine.resume(co, ARGS) coroutine.resume(co) keep(co)",
  "local co = take() coroutine.resume(co) keep(co)",
  "local co = take() probe.schedule(0, 2, co, take(), coroutine.create(body(F, ARGS))) keep(co)",
  since(4, "local co = take()", "local co = finished()") ..
    " probe.reuse(co, F) coroutine.resume(co, ARGS) keep(co)",
  since(4, "coroutine.close(take())", "take()"),
  "if " .. may_yield .. " then coroutine.yield() end",
  "if " .. may_yield .. " then probe.yield(F, ARGS) end",
  "pcall(coroutine.yield)",
  "pcall(probe.yield)",
  "if calls % 16 == 0 then collectgarbage() end",
  arg[3] and "F(ARGS)" or "if calls % 64 == 0 then pcall(overflow) end",
  arg[3] and "F(ARGS)" or since(2, "", "pin() ") ..
    "debug.sethook(on_event, 'crl', 7) F(ARGS) debug.sethook()",
  "ping(5)",
  "redefine(N)",
}

local function make_statement(template, me)
  return (template:gsub("%f[%w]%u+%f[%W]", function(word)
    local n = math.random(FUNCTIONS)
    return ({ F = "f" .. n, N = n, ARGS = "depth - 1, " .. me })[word]
  end))
end

local function make_function(me)
  local lines = {
    ("function f%d(depth, from%s)"):format(me, math.random(3) == 1 and ", ..." or ""),
    ("count(from, %d) if depth <= 0 then return end"):format(me),
  }
  for _ = 1, math.random(2, 5) do
    lines[#lines + 1] = make_statement(statements[math.random(#statements)], me) .. ";"
  end
  -- Tail calls go only upwards, so that no chain returns to an earlier entry.
  if me < FUNCTIONS and math.random(2) == 1 then
    lines[#lines + 1] = ("return f%d(depth - 1, %d)"):format(math.random(me + 1, FUNCTIONS), me)
  end
  return table.concat(lines, "\n") .. "\nend"
end

print(prelude, "sources = {")
for me = 1, FUNCTIONS do
  print(("string.dump(assert(load_text([[%s]])), %s),"):format(make_function(me),
    tostring(me % 3 == 0)))
end
print(([[
}
function redefine(n) load_text(sources[n])() end
for n = 1, #sources do redefine(n) end
local turn = 0
while calls < %d * (tonumber(arg[1]) or 1) do
  turn = turn + 1
  local f = _G["f" .. turn %% #sources + 1]
  if turn %% 3 == 0 then coroutine.wrap(detached)(f, %d) else detached(f, %d) end
end
debug.sethook()
io.stderr:write(hook_events, " events reached the script's hook\n")
for pair = 0, #sources * 101 do
  if counts[pair] then print(math.floor(pair / 100) .. " " .. pair %% 100 .. " " .. counts[pair]) end
end]]):format(CALLS, DEPTH, DEPTH))
