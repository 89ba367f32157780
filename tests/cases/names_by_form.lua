-- Each form of definition names its function; pcall keeps the call site from helping.
local M, declared, upvalue = { inner = {} }, nil, nil
function exported() end --> name=exported
function M.explicit(self) return self end --> name=M.explicit
function M.inner:method() return self end --> name=M.inner:method
M.assigned = function(self) return self end --> name=M.assigned
M["quoted"] = function() end --> name=M.quoted
declared = function() end --> name=declared
local function set() upvalue = function() end end
local fallback = M.absent or function() end --> name=fallback
local split =
  function() end --> name=split
set()
for _, f in ipairs { exported, M.explicit, M.inner.method, M.assigned, M.quoted, declared,
  upvalue, fallback, split } do
  pcall(f)
end
--> [upvalue] calls=1

-- What is only passed on is named after the call, and not after its result or the parameter.
local _, result = pcall(function() end) --> name=pcall(function)
local function apply(visit) visit() end
apply(function() return result end) --> name=apply(function)
local body = coroutine.wrap(function() end) --> name=body
body()
io.stdout:flush() --> [file:flush] calls=1
