-- rows, report and write, and bad arguments.
local luatop, expect, probe = require "luatop", require "expect", require "probe"
local cases = {}

local function often() end
local function slow() probe.sleep(0.02) end

local function collect(options)
  luatop.start(options)
  for _ = 1, 50 do often() end
  slow()
  luatop.stop()
end

function cases.rows_are_the_csv()
  for _, memory in ipairs { false, true } do
    collect { memory = memory }
    collectgarbage "stop"
    local lines = expect.written("csv"):gmatch "([^\r]*)\r\n"
    local titles = lines()
    for _, row in ipairs(luatop.rows()) do
      local line = titles:gsub("[%w_]+", function(title)
        local value = row[title]
        assert(math.type(value) ~= "float", title)
        row[title] = nil
        return value or ""
      end)
      expect.equal(line, lines())
      expect.equal(next(row), nil)
    end
    expect.equal(lines(), nil)
  end
end

function cases.rows_give_places()
  collect()
  local defined = debug.getinfo(often, "S")
  expect.equal(expect.row("often").file, defined.source:sub(2))
  expect.equal(expect.row("often").line, defined.linedefined)
  expect.equal(expect.row("probe.sleep").file, "[C]")
  expect.equal(expect.row("probe.sleep").line, nil)
end

function cases.the_modules_functions_have_no_rows()
  luatop.start()
  luatop.start()
  luatop.reset()
  do local _ <close> = luatop.zone "zone" end
  luatop.rows()
  luatop.report()
  luatop.write "/dev/null"
  luatop.stop()
  for _, row in ipairs(luatop.rows()) do
    expect.equal(row.calls, row["function"] == "zone" and 1 or 0, row["function"])
    assert(not row["function"]:find "luatop", row["function"])
  end
end

function cases.running_calls_are_in_the_rows()
  local function running()
    probe.sleep(0.02)
    local row = expect.row "running"
    return row
  end
  luatop.start()
  local row = running()
  expect.equal(row.calls, 1)
  expect.slept(row, 0.02)
end

function cases.report_and_rows_sort_and_limit()
  collect()
  expect.match(luatop.report(), "often")
  local first = luatop.report { sort = "calls", rows = 1 }
  expect.match(first:gsub("\nSlowest calls.*", ""), "FUNCTION[^\n]*\n[^\n]* often +50 [^\n]*\n$")
  expect.match(luatop.report { sort = "name" }, " often .* probe.sleep .* slow ")
  local rows = luatop.rows { sort = "calls", rows = 1 }
  expect.equal(#rows, 1)
  expect.equal(rows[1]["function"], "often")
end

function cases.rows_have_elapsed_times()
  collect()
  local row = expect.row "slow"
  assert(VALGRIND or row.elapsed_ns >= 1e7, row.elapsed_ns)
  expect.equal(row.p50_ns, row.elapsed_ns)
  expect.equal(row.p99_ns, row.elapsed_ns)
end

function cases.the_cpu_clock_leaves_out_the_wait()
  collect()
  local function sleep_in(rows)
    for _, row in ipairs(rows) do
      if row["function"] == "probe.sleep" then return row end
    end
  end
  local wall, cpu = sleep_in(luatop.rows()), sleep_in(luatop.rows { clock = "cpu" })
  assert(wall.wait_ns > wall.excl_ns / 2, wall.wait_ns)
  expect.equal(cpu.wait_ns, wall.wait_ns)
  expect.equal(cpu.excl_ns, wall.excl_ns - wall.wait_ns)
  expect.match(luatop.report { clock = "cpu" }, "On the CPU clock, without ")
  assert(luatop.write("a.txt", { clock = "cpu" }))
  assert(luatop.write("b", "svg", { clock = "cpu" }))
  for _, name in ipairs { "a.txt", "b" } do
    local file <close> = assert(io.open(name))
    expect.match(file:read "a", "n the CPU clock")
  end
end

function cases.write_takes_every_format()
  local starts = {
    ["p.txt"] = "FUNCTION", ["p.csv"] = "^function,file", ["p.lines.csv"] = "^file,line,function",
    ["p.folded"] = "slow[^\n]*;probe.sleep[^\n]* %d+\n", ["p.svg"] = "<svg",
    ["p.callgrind"] = "^# callgrind format", ["p.cpuprofile"] = '"nodes"',
    ["p.pb.gz"] = "^\x1f\x8b", ["p.luatop"] = ".", ["caf\u{e9} 1"] = "FUNCTION",
  }
  collect { mode = "lines" }
  for name, pattern in pairs(starts) do
    expect.equal(luatop.write(name), true, name)
    local file <close> = assert(io.open(name, "rb"))
    expect.match(file:read "a", pattern)
  end
  collect { mode = "opcodes" }
  expect.match(expect.written "opcodes", "^opcode,count")
  expect.match(expect.written "pairs", "^first,second")
end

function cases.a_failed_write_gives_nil_and_a_message()
  collect()
  for path, reason in pairs {
    ["no/such/p.csv"] = "No such file", ["/dev/full"] = "No space", ["."] = "directory",
    ["q.pairs.csv"] = "opcodes",
  } do
    local written, message = luatop.write(path)
    expect.equal(written, nil, path)
    assert(message:find(path, 1, true), message)
    expect.match(message, reason)
  end
  expect.equal(io.open "q.pairs.csv", nil)
  expect.calls("often", 50)
end

function cases.a_bad_argument_is_an_error_and_changes_nothing()
  expect.error("table", luatop.start, "calls")
  expect.error("sample", luatop.start, { mode = "sample" })
  expect.error("mode", luatop.start, { mode = {} })
  expect.error("memory", luatop.start, { memory = "no" })
  expect.error("mdoe", luatop.start, { mdoe = "lines" })
  often()
  expect.calls("often", 0)

  luatop.start()
  expect.error("string", luatop.zone)
  expect.error("string", luatop.zone, {})
  expect.error("table", luatop.report, 20)
  expect.error("speed", luatop.report, { sort = "speed" })
  expect.error("memory", luatop.report, { sort = "alloc" })
  expect.error("srot", luatop.report, { srot = "incl" })
  for _, rows in ipairs { -1, 1.5, "many" } do
    expect.error("rows", luatop.report, { rows = rows })
  end
  expect.error("wall, cpu", luatop.rows, { clock = "user" })
  expect.error("wall, cpu", luatop.write, "r.txt", { clock = "user" })
  expect.error("string", luatop.write)
  expect.error("gif", luatop.write, "r.txt", "gif")
  expect.error("zero", luatop.write, "r.txt\0.csv")
  expect.equal(io.open "r.txt", nil)
  often()
  expect.calls("often", 1)
  expect.callers("often", "cases.a_bad_argument_is_an_error_and_changes_nothing")
end

return cases
