-- Keeps a request's body in a file until its length is known. See shared/haproxy/features/meter/spool.ts.
local Feed = require("feed")
local hawser = require("hawser")
local subrequest = require("subrequest")

local Spool = { PREFIX_BYTES = 16 }
Spool.__index = Spool

local SPOOL_MAP = "maps/spooled.map"
-- Room is claimed in steps, since that takes a look at all threads.
local STEP_BYTES = 1 << 18
local SMALL_BYTES = 1 << 20
-- No namespace has this name.
local EVERYONE = "*"

local by_thread = Map.new(SPOOL_MAP, Map._str)
local claimed_here, threads = {}, nil

local function claim(namespace, bytes)
  for _, share in ipairs({ EVERYONE, namespace }) do
    local key, total = share .. "/" .. core.thread, (claimed_here[share] or 0) + bytes
    claimed_here[share] = total > 0 and total or nil
    if total > 0 then core.set_map(SPOOL_MAP, key, tostring(total)) else core.del_map(SPOOL_MAP, key) end
  end
end

local function claimed_by(share)
  threads = threads or core.get_info().Nbthread
  local sum = 0
  for thread = 1, threads do sum = sum + tonumber(by_thread:lookup(share .. "/" .. thread) or 0) end
  return sum
end

local function namespace_of(spool) return (spool.resource or ""):match("^[^/]*") end

-- The file loses its name at once, so that not even a crash leaves it behind.
function Spool.new(txn)
  local settings = hawser.lookup("spool")
  local path = settings.folder .. "/" .. txn.sf:uuid()
  local file = io.open(path, "w+b")
  if file then
    os.remove(path)
    file:setvbuf("no")
  end
  local resource = txn:get_var("txn.resource_id")
  return setmetatable({ file = file, room = settings.room, size = 0, claimed = 0, resource = resource }, Spool)
end

function Spool:close()
  if self.file then self.file:close() end
  if self.claimed > 0 then claim(namespace_of(self), -self.claimed) end
  self.file, self.claimed = nil, 0
end

-- A body may take half of what the others leave, so that the largest gives way first.
-- A namespace leaves free a quarter of what it has. Its own small bodies may use half of that.
function Spool:has_room(size)
  if size <= self.claimed then return true end
  local more = size - self.claimed + STEP_BYTES
  local reserve = (claimed_by(namespace_of(self)) + more) // (size > SMALL_BYTES and 4 or 8)
  if claimed_by(EVERYONE) + more + math.max(size, reserve) > self.room then return false end
  claim(namespace_of(self), more)
  self.claimed = self.claimed + more
  return true
end

function Spool:replay(prefix)
  local left = self.size
  if self.file then self.file:seek("set") end
  self.feed = Feed.new(function(count)
    local piece = prefix
    prefix = nil
    if piece then return piece end
    if left == 0 then return self:close() end
    piece = assert(self.file:read(math.min(count, left)), "a spooled body cannot be read")
    left = left - #piece
    return piece
  end)
end

-- Moves the piece from the message to the file. Sets `feed` once the body is whole, or must go on as a stream.
function Spool:take(message, piece)
  if message:eom() then return self:replay(("%016d"):format(self.size + #piece)) end
  if piece == "" then return end
  if not (self.file and self:has_room(self.size + #piece) and self.file:write(piece)) then
    subrequest.count("spool", "no_room", self.resource)
    return self:replay(("-"):rep(Spool.PREFIX_BYTES))
  end
  self.size = self.size + #piece
  message:remove(0, #piece)
  -- This tells HAProxy that the buffer is empty. It reads no more into a large one, and must give that up.
  message:append("")
end

return Spool
