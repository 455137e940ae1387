-- Runs hash-queue.lua on a clock where a digest takes a microsecond, and prints what it has counted as JSON.
local microseconds, digests = 0, 0

package.loaded.hawser = {}
-- luacheck: globals core os.clock
core = { now = function() return { sec = 0, usec = microseconds } end, register_task = function() end }
os.clock = function() return digests / 1e6 end
local hash_queue, hashes = require("hash-queue"), require("hashes")

local txn = { c = {} }
function txn.c:digest(data, name)
  microseconds, digests = microseconds + 1, digests + 1
  return name == "md5" and ("x"):rep(16) or data
end

local function forget() end

-- Sixteen clients guess for a second. With `repeats`, each sends its next guess at once. Counts the verdicts.
local function flood(tenant, repeats, work_for)
  local requests, verdicts, guesses, deadline = {}, { wrong = 0, busy = 0 }, 0, microseconds + 1e6
  while microseconds < deadline do
    for client = 1, 16 do
      if requests[client] == nil or (repeats and not requests[client]) then
        guesses = guesses + 1
        requests[client] = { tenant = tenant, key = guesses, work = work_for("guess" .. guesses), remember = forget }
      end
      local verdict = requests[client] and hash_queue.poll(txn, requests[client]) or "wait"
      if verdict ~= "wait" then requests[client], verdicts[verdict] = false, verdicts[verdict] + 1 end
    end
    microseconds = microseconds + 250
  end
  return verdicts
end

local costly = flood("costly", false, function() return { run = function() return false end, ms = 1000, bytes = 0 } end)
flood("cheap", true, function(guess) return hashes.work("$apr1$salt$" .. ("."):rep(22), guess) end)
print(('{"wrong":%d,"busy":%d,"share":%f}'):format(costly.wrong, costly.busy, digests / 1e6))
