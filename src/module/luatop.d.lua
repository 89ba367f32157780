---@meta luatop
-- Annotations for lua-language-server. The reference is luatop(3).

---@alias luatop.Mode
---| "calls" # every call and its time
---| "lines" # also the hits and time of each line
---| "opcodes" # also the count and time of each opcode

---@alias luatop.Column
---| "position"
---| "name"
---| "calls"
---| "avg-excl"
---| "excl"
---| "avg-incl"
---| "incl"
---| "max"
---| "elapsed"
---| "p50"
---| "p99"
---| "wait"
---| "compiled" # needs sampled LuaJIT
---| "interpreted" # needs sampled LuaJIT
---| "alloc" # needs memory
---| "allocs" # needs memory
---| "live" # needs memory
---| "peak" # needs memory
---| "growth" # needs memory

---@alias luatop.Clock
---| "wall" # running and blocked time
---| "cpu" # running time alone

---@alias luatop.Format
---| "text"
---| "csv"
---| "lines" # without the mode "lines", only the lines that make calls
---| "opcodes" # needs the mode "opcodes"
---| "pairs" # needs the mode "opcodes"
---| "states"
---| "aborts"
---| "slow"
---| "holders" # needs memory; it walks the heap first
---| "folded"
---| "svg"
---| "callgrind"
---| "cpuprofile"
---| "trace"
---| "pprof"
---| "luatop"

---@class luatop.StartOptions
---@field mode? luatop.Mode The default is "calls".
---@field memory? boolean Track allocations too.

---@class luatop.ReportOptions
---@field sort? luatop.Column The default is "excl".
---@field rows? integer The most rows; the default is all.
---@field clock? luatop.Clock The default is "wall".

---@class luatop.Row
---@field ["function"] string The function's name.
---@field file string The chunk's path, or "[C]".
---@field line? integer Where it is defined; 0 for a chunk, nil for a C function.
---@field calls? integer Nil for the garbage collector, a function that ran only in finalizers, and one with sampled time.
---@field excl_ns integer Time in the function's own code.
---@field incl_ns integer Time in the function and its callees.
---@field avg_excl_ns? integer Nil without calls, or if some could not be counted.
---@field avg_incl_ns? integer Likewise.
---@field max_ns? integer The longest single call that was seen.
---@field max_bound_ns? integer If the longest call is too short to be known: what it lies below.
---@field elapsed_ns? integer The average from a call's start to its end, across yields. Nil if calls are too short to know.
---@field p50_ns? integer The median of those times; nil likewise.
---@field p99_ns? integer Their 99th percentile; nil likewise.
---@field wait_ns integer Time blocked in its own code; a part of excl_ns on the wall clock.
---@field alloc_bytes? integer With memory: bytes that its own code allocated.
---@field allocs? integer With memory: the number of those allocations.
---@field live_bytes? integer With memory: those bytes that survived the latest collection.
---@field peak_bytes? integer With memory: its live bytes when the heap's were highest.
---@field growth_bytes? integer With memory: the rise of its live bytes over recent collections.
---@field compiled_ns? integer With sampled LuaJIT: the part of excl_ns in compiled code.
---@field interpreted_ns? integer With sampled LuaJIT: the part of excl_ns in the interpreter.
---@field with_inlined_ns? integer With sampled LuaJIT: the part of compiled_ns that includes inlined calls.

---@class luatop.HolderOptions
---@field rows? integer The most rows; the default is all.

---@class luatop.Holder
---@field path string How the objects are reached, such as "Bus.listeners".
---@field objects integer How many objects would be freed without it.
---@field bytes integer Their size.

---From Lua 5.4 on, it can be kept in a `<close>` variable.
---@class luatop.Zone
---@field close fun(self: luatop.Zone) Ends the zone; call it in the function that opened it.

---@class luatop
local luatop = {}

---Starts collecting, at any depth and in any coroutine. Without options it resumes as before;
---other options than before discard the figures and begin a new profile.
---@param options? luatop.StartOptions
function luatop.start(options) end

---Stops collecting, keeps the figures and puts back the hooks that were there.
function luatop.stop() end

---Sets every figure to zero.
function luatop.reset() end

---Opens a named region, shown like a function. It ends when it is closed, or with its opener.
---@param name string
---@return luatop.Zone
function luatop.zone(name) end

---One table for each function.
---@param options? luatop.ReportOptions
---@return luatop.Row[]
---@nodiscard
function luatop.rows(options) end

---Walks the heap, and gives what holds it, the largest first. It needs memory.
---@param options? luatop.HolderOptions
---@return luatop.Holder[]
---@nodiscard
function luatop.holders(options) end

---The text table.
---@param options? luatop.ReportOptions
---@return string
---@nodiscard
function luatop.report(options) end

---Writes the profile, whole or not at all.
---@param path string
---@param format? luatop.Format The default follows from the file's name.
---@param options? luatop.ReportOptions
---@return true? written
---@return string? message Why it was not written.
---@overload fun(path: string, options: luatop.ReportOptions): true?, string?
function luatop.write(path, format, options) end

return luatop
