-- C code that catches an error and runs on makes no event, but the unwound frames have ended.
local probe = require "probe"
local function fail() error "no" end --> calls=21 incl<probe.catch
local function through_c() probe.call(fail) end --> calls=21 callers=probe.catch callees=probe.call
for _ = 1, 20 do probe.catch(0, through_c) end
probe.catch(0.2, through_c) --> [probe.catch] calls=21 excl>0.1 excl>through_c

-- The standard library catches too.
local function reader() error "unreadable" end --> calls=1 callers=load
local function afterwards() end --> calls=1 callers=<main>
print(load(reader))
afterwards()
