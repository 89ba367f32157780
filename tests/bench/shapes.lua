-- Phases of many shapes: branches, floats, cache misses, strings, methods and coroutines.
-- shapes.lua prints each phase's name and its processor time in seconds.
local collatz = (loadstring or load)(([[
local function collatz(n)
  for start = 1, n do
    local x = start
    while x ~= 1 do
      if x % 2 == 0 then x = x // 2 else x = 3 * x + 1 end
    end
  end
end
return collatz]]):gsub("//", _VERSION < "Lua 5.3" and "/" or "//"), "=collatz")()

local function mandelbrot(n)
  for row = 1, n do
    for column = 1, 100 do
      local cx, cy, x, y = column / 50 - 1.5, row / n * 2 - 1, 0.0, 0.0
      for _ = 1, 50 do
        x, y = x * x - y * y + cx, 2 * x * y + cy
        if x * x + y * y > 4 then break end
      end
    end
  end
end

local function sieve(n)
  local composite = {}
  for i = 2, n do
    if not composite[i] then
      for multiple = 2 * i, n, i do
        composite[multiple] = true
      end
    end
  end
end

local function insertion_sort(n)
  local list, seed = {}, 1
  for i = 1, n do
    seed = seed * 48271 % 2147483647
    local at = i
    while at > 1 and list[at - 1] > seed do
      list[at] = list[at - 1]
      at = at - 1
    end
    list[at] = seed
  end
end

local function insert(node, key)
  if not node then return { key = key } end
  if key < node.key then
    node.left = insert(node.left, key)
  else
    node.right = insert(node.right, key)
  end
  return node
end
local function search_tree(n)
  local root
  for i = 1, n do root = insert(root, i * 2654435761 % 1000003) end
end

local text = ("the quick brown fox jumps over the lazy dog "):rep(100)
local function count_words(n)
  local counts = {}
  for _ = 1, n do
    for word in text:gmatch("%a+") do
      counts[word] = (counts[word] or 0) + 1
    end
  end
end

local function long_strings(n)
  for _ = 1, n do
    local page = ""
    for line = 1, 200 do
      page = page .. text .. line
    end
  end
end

local Queue = {}
Queue.__index = Queue
function Queue:push(value)
  self.last = self.last + 1
  self.items[self.last % 64] = value
end
function Queue:pop()
  self.first = self.first + 1
  return self.items[self.first % 64]
end
local function queue(n)
  local q = setmetatable({ first = 0, last = 0, items = {} }, Queue)
  for i = 1, n do
    q:push(i)
    q:pop()
  end
end

local function generator(n)
  local function walk(depth)
    if depth == 0 then return coroutine.yield(depth) end
    walk(depth - 1)
    walk(depth - 1)
  end
  for _ in coroutine.wrap(function() for _ = 1, n do walk(10) end end) do end
end

local function checksum(n)
  local a, b = 1, 0
  for _ = 1, n do
    for i = 1, #text do
      a = (a + text:byte(i)) % 65521
      b = (b + a) % 65521
    end
  end
end

for _, phase in ipairs {
  { "collatz", collatz, 20000 },
  { "mandelbrot", mandelbrot, 500 },
  { "sieve", sieve, 500000 },
  { "insertion_sort", insertion_sort, 2400 },
  { "search_tree", search_tree, 50000 },
  { "count_words", count_words, 400 },
  { "long_strings", long_strings, 5 },
  { "queue", queue, 400000 },
  { "generator", generator, 300 },
  { "checksum", checksum, 200 },
} do
  collectgarbage()
  local start = os.clock()
  phase[2](phase[3])
  print(phase[1], os.clock() - start)
end
