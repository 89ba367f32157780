-- Before 5.4.4, the handler takes the stack slot of `quit`, which is still the top frame. --> lua>=5.4
local function release() print "released" end --> calls=1
local quit = coroutine.wrap(function() os.exit(4, true) end)
local _ <close> = setmetatable({}, { __close = release })
local _ = "one slot"
quit()
