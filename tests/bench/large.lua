-- large.lua SHAPE [busy | blocked | edited]: a large program, written to the working directory.
-- It runs once and prints "ready". Then it ends, or runs for ever, or waits for input.
-- An edited program has its lines shifted, and some of its functions renamed.
local shape, manner = ...

local verbs = { "parse", "load", "find", "update", "render", "check", "merge", "emit", "visit" }
local nouns = { "token", "order", "node", "cache", "route", "frame", "query", "entry" }
local statements = {
  "n = n + %d", "n = n * 3 %% (%d + 1)", "if n > %d then n = n // 2 end", "n = n ~ %d",
  "n = math.max(n, %d)", "for i = 1, %d %% 4 do n = n + i end", "n = #tostring(%d) + n",
  "local t = { n, %d }; n = t[1] - t[2]",
}
local all = {}

local function add_module(path, count)
  local file <close> = assert(io.open(path, "w"))
  file:write("local M = {}\n", manner == "edited" and "-- A new line.\n" or "")
  for id = #all + 1, #all + count do
    local noun = manner == "edited" and id % 50 == 0 and "item" or nouns[id % #nouns + 1]
    local name = ("M.%s_%s_%d"):format(verbs[id % #verbs + 1], noun, id * 7919 % 1000003)
    file:write("function ", name, "(n, next)\n")
    for _ = 1, 2 do
      file:write("  ", statements[math.random(#statements)]:format(math.random(999)), "\n")
    end
    file:write("  if next then next(", id, ") end\nend\nM[#M + 1] = ", name, "\n")
  end
  file:write("return M\n"):flush()
  table.move(dofile(path), 1, count, #all + 1, all)
end

local function call_each()
  local function call_another(id) all[id * 31 % #all + 1](id) end
  for i = 1, #all do all[i](i, call_another) end
end

local shapes = {}

-- 100,000 functions in 5,000 files.
function shapes.files()
  for i = 1, 5000 do add_module(("module_%d.lua"):format(i), 20) end
  return call_each
end

-- 100,000 functions in one file of 600,000 lines.
function shapes.monolith()
  add_module("monolith.lua", 100000)
  return call_each
end

-- 1,000,000 call paths through 2,000 functions, up to 20 deep.
function shapes.paths()
  for i = 1, 100 do add_module(("module_%d.lua"):format(i), 20) end
  local depth = 0
  local function branch(id)
    depth = depth + 1
    for i = 1, 3 do all[(id * 31 + i * 617) % #all + 1](i, depth < 9 and branch or nil) end
    depth = depth - 1
  end
  return function() for i = 1, 19 do all[i](i, branch) end end
end

-- Two functions that call each other, to a depth of 150,000.
function shapes.deep()
  local odd
  local function even(n) if n > 0 then odd(n - 1) else for _ = 1, 1e7 do end end end
  function odd(n) even(n - 1) end
  return function() even(150000) end
end

-- Output, as fast as it can be written.
function shapes.output()
  return function()
    for i = 1, 1000 do io.write(i, ": ", verbs[i % #verbs + 1]:rep(i % 30, " "), "\n") end
  end
end

math.randomseed(1)
local round = shapes[shape]()
round()
print("ready")
while manner == "busy" do round() end
if manner == "blocked" then io.read() end
