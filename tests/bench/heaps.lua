-- heaps.lua SHAPE OBJECTS: builds a heap under luatop --memory, and prints what its holders cost.
local shape, count = arg[1], tonumber(arg[2])
local luatop = require "luatop"

local function read(path)
  local file = assert(io.open(path))
  local text = file:read "*a"
  file:close()
  return text
end
local function seconds() return tonumber(read("/proc/uptime"):match "%S+") end
local function peak_mib(process) return read("/proc/" .. process .. "/status"):match "VmHWM:%s*(%d+)" / 1024 end

local shapes = {}
function shapes.records(heap)
  for i = 1, count / 2 do heap[i] = { id = i, name = "item" .. i } end
end
function shapes.keys(heap)
  for i = 1, count / 2 do heap["key" .. i] = {} end
end
function shapes.chain(heap)
  for _ = 1, count do heap.first = { next = heap.first } end
end
function shapes.closures(heap)
  for i = 1, count / 3 do
    local state = {}
    heap[i] = function() return state end
  end
end
function shapes.graph(heap)
  for i = 1, count do heap[i] = { false, false } end
  for i = 1, count do heap[i][1], heap[i][2] = heap[math.random(count)], heap[math.random(count)] end
end

heap = {}
shapes[shape](heap)
luatop.rows()
local parent = read("/proc/self/status"):match "PPid:%s*(%d+)"
local own_before, luatop_before, start = peak_mib "self", peak_mib(parent), seconds()
luatop.holders { rows = 1 }
print(("%-9s %9d %8.2f %9.0f %9.0f %9.0f"):format(shape, count, seconds() - start,
  collectgarbage "count" / 1024, peak_mib "self" - own_before, peak_mib(parent) - luatop_before))
io.stdout:flush()
os.exit(0)
