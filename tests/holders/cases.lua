-- cases.lua: the rows that each kind of holder gets.
local walker, support = require "walker", require "support"
local check, version = support.check, support.version
local BIG = 100000
local rows

local serial = 0
local function big()
  serial = serial + 1
  return ("x"):rep(BIG) .. serial
end

local function read_rows() rows = select(2, walker.result()) end

local function walk()
  rows = nil
  walker.walk()
  read_rows()
end

local function listing()
  local lines = {}
  for path, row in pairs(rows) do
    if row.bytes > BIG / 2 then lines[#lines + 1] = path .. " " .. row.bytes end
  end
  table.sort(lines)
  return table.concat(lines, "\n")
end

-- The row retains so many of the big strings.
local function holds(path, count, kind)
  local row = rows[path] or { bytes = 0 }
  if math.floor(row.bytes / BIG) ~= count or kind and row.kind ~= kind then
    error(("%s (%s) does not hold %d:\n%s"):format(path, tostring(row.kind), count, listing()), 2)
  end
end

local function no_path_has(text)
  for path in pairs(rows) do check(not path:find(text, 1, true), "there is a row %s", path) end
end

local cases = {}

function cases.fields_read_as_lua()
  subject = { plain = big(), ["a key"] = big(), ["end"] = big(), ['"\n\27\255é'] = big(),
    [("k"):rep(100)] = big(), big(), [{ big() }] = true }
  _G["odd name"], package.loaded["some.module"], package.loaded.other = big(), { big() }, { x = big() }
  walk()
  _G["odd name"], package.loaded["some.module"], package.loaded.other = nil
  holds("subject", 7, "global")
  holds("subject.plain", 1, "field")
  holds('subject["a key"]', 1)
  holds('subject["end"]', 1)
  holds([=[subject["\"\010\027\255é"]]=], 1)
  holds('subject["' .. ("k"):rep(40) .. '..."]', 1)
  holds("subject[*]", 1, "elements")
  holds("subject.(keys)[*]", 1)
  holds('_G["odd name"]', 1)
  holds('package.loaded["some.module"]', 1, "module")
  holds("package.loaded.other.x", 1)
  no_path_has "xxxx"
end

function cases.like_elements_fold()
  subject = { users = {}, small = {}, module = { cache = { big() } } }
  for i = 1, 200 do
    subject.users["secret" .. i] = { name = ("n"):rep(BIG / 100) .. i }
    subject.small[i] = { ["secret" .. i] = ("s"):rep(BIG / 100) .. i }
    subject.module["secret" .. i] = function() return i end
  end
  subject.users.largest = { big(), big() }
  walk()
  holds("subject.users[*].name", 2)
  check(rows["subject.users[*].name"].objects == 200, "the names are not counted")
  holds("subject.users.largest", 2)
  holds("subject.small[*][*]", 2)
  holds("subject.module.cache", 1)
  no_path_has "secret"
end

function cases.many_globals_fold()
  for i = 1, 1000 do _G["secret" .. i] = ("g"):rep(BIG / 1000) .. i end
  walk()
  for i = 1, 1000 do _G["secret" .. i] = nil end
  holds("_G[*]", 1)
  no_path_has "secret"
end

function cases.chains_fold()
  local function tree(depth)
    return depth > 0 and { children = { tree(depth - 1), tree(depth - 1) } } or { leaf = ("l"):rep(1000) .. big():sub(-4) }
  end
  subject = { tree = tree(7), matrix = { { { big() } } }, queue = {} }
  local queue = subject.queue
  for i = 1, 1000 do
    subject.list = { next = subject.list, value = ("v"):rep(BIG / 500) .. i }
    subject.cells = { i, subject.cells }
    queue.last = { previous = queue.last, value = ("q"):rep(BIG / 500) .. i }
    if queue.first then queue.last.previous.next = queue.last else queue.first = queue.last end
  end
  walk()
  holds("subject.list.next.value", 2)
  check(rows["subject.list.next"].kind == "elements", "a chain is not marked")
  check(rows["subject.cells[*]"].objects == 999, "cells do not fold")
  holds("subject.tree.children[*].leaf", 1)
  holds("subject.matrix[*][*][*]", 1)
  holds("subject.queue.first.next.value", 1)
  holds("subject.queue.last.previous.value", 1)
  for _, text in ipairs { "next.next", "previous.previous", "cells[*][*]", "[*].children" } do no_path_has(text) end
end

function cases.shared_objects_belong_to_neither()
  local shared = { big() }
  subject = { near = { it = shared }, far = { away = { it = shared } }, list = { big() }, index = { of = {} } }
  for i = 2, 3 do
    subject.list[i] = big()
    subject.index.of[i] = subject.list[i]
  end
  walk()
  holds("subject.near", 0)
  holds("subject.far", 0)
  holds("subject.near.it", 1)
  holds("subject.list", 1)
  holds("subject.list[*]", 1)
  holds("subject.list[*] (shared)", 2)
end

function cases.weak_references_hold_nothing()
  local function weak(mode, t) return setmetatable(t, { __mode = mode }) end
  collectgarbage "stop"
  subject = { owner = { { big() } }, key = { {} } }
  subject.values = weak("v", { subject.owner[1], { big() }, big(), [big()] = {} })
  subject.keys = weak("k", { [subject.owner[1]] = true, [{ big() }] = true })
  subject.both = weak("kv", { [subject.owner[1]] = { big() }, [big()] = big() })
  local dead = {}
  subject.ephemerons = weak("k", { [subject.key[1]] = { big() }, [dead] = { big(), dead } })
  dead = nil
  walk()
  collectgarbage "restart"
  holds("subject.owner", 1)
  holds("subject.values", 1)
  holds("subject.keys", 0)
  holds("subject.both", 2)
  holds("subject.ephemerons", version == 5.1 and 2 or 0)
  holds("subject.key[*].(weak entry)", version == 5.1 and 0 or 1)
end

function cases.hidden_references_hold()
  local function pair(cache) return { get = function() return cache end, set = function() return cache end } end
  subject = { object = setmetatable({}, { big() }), userdata = support.userdata(BIG, big()),
    c = walker.closure(big()), pair = pair(big()), one = pair(big()).get }
  debug.setmetatable(true, { big() })
  debug.getregistry().entry = big()
  walk()
  debug.setmetatable(true, nil)
  debug.getregistry().entry = nil
  holds("subject.object.(metatable)", 1)
  holds("subject.userdata", 2)
  holds("subject.userdata.(user value)", 1)
  holds("subject.c.(upvalues)", 1)
  holds("subject.one.cache", 1, "upvalue")
  holds("subject.pair.get", 0)
  holds(rows["subject.pair.get.cache"] and "subject.pair.get.cache" or "subject.pair.set.cache", 1)
  holds("(metatables of types)", 1)
  holds("(registry).entry", 1)
end

function cases.coroutines_have_locals()
  local function start(thread, ...) return thread, coroutine.resume(thread, ...) end
  local function body(stop)
    local buffer = big()
    stop()
    return buffer
  end
  subject = { suspended = start(coroutine.create(body), coroutine.yield),
    failed = start(coroutine.create(body), error), wrapped = coroutine.wrap(body),
    running = coroutine.create(body) }
  subject.wrapped(coroutine.yield)
  assert(coroutine.resume(subject.running, function() coroutine.wrap(body)(walk) end))
  for _, name in ipairs { "suspended", "failed", "wrapped", "running" } do
    holds("subject." .. name .. ".buffer", 1, "local")
  end
  holds("(running coroutine).buffer", 1)
end

function cases.passing_references_hold_only_what_is_theirs()
  subject = { items = { big() } }
  local function method(self, items)
    local own = { big(), items }
    return select("#", self, own, big(), (walk()))
  end
  method(subject, subject.items)
  holds("subject.items", 1)
  holds("subject", 1)
  holds("own", 1, "local")
  holds("(temporaries)", 1)
end

function cases.a_returning_chunk_has_its_locals()
  local source = "local big, walk_at = ... local " .. ("_, "):rep(40) .. [[_
    local cache, Bus = { big() }, { listeners = { big() } }
    local function render() return cache end
    local function garbage() local a, b, c = big(), big(), big() end
    garbage()
    local last = big()
    walk_at(1, 1)]]
  for _, ending in ipairs { "", " return", " return 1, 2" } do
    rows = nil
    support.load(source .. ending)(big, walker.walk_at)
    read_rows()
    holds("cache", 1, "local")
    holds("Bus.listeners", 1)
    holds("last", 1)
    holds("(temporaries)", 0)
  end
end

function cases.objects_await_finalization()
  local function drop()
    local userdata = support.userdata(BIG)
    debug.setmetatable(userdata, { __gc = function() if not rows then walk() end end })
  end
  support.settle()
  collectgarbage "stop"
  coroutine.wrap(function() drop() drop() drop() end)()
  collectgarbage()
  collectgarbage "restart"
  holds("(awaiting finalization)", 2)
end

function cases.luatop_is_no_holder()
  walker.register { big() }
  local reached = walker.walk()
  read_rows()
  walker.register(nil)
  holds("(registry)", 0)
  check(reached - rows[""].bytes > BIG, "its blocks are not reported")
end

function cases.code_that_is_being_compiled()
  local pieces, count = { "local a = 'text' local function f(b) ", "return a, b end ", "return f" }, 0
  assert(load(function()
    count = count + 1
    walk()
    return pieces[count]
  end))
  check(count == 4, "it was not walked")
end

function cases.a_huge_block()
  subject = { walker.userdata(70000000, 0) }
  walk()
  holds("subject", 700)
end

local names = {}
for name in pairs(cases) do names[#names + 1] = name end
table.sort(names)
for _, name in ipairs(names) do
  subject, rows = nil, nil
  support.settle()
  cases[name]()
end
