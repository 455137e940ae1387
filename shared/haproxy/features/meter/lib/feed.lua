-- Puts more bytes into a passing message than a buffer holds, from within a filter's `http_payload`.
local Feed = {}
Feed.__index = Feed

local PIECE_BYTES = 8192
local LONGEST_PAUSE_MS, NEVER_MS = 100, 1 << 30
-- Removed bytes give back their room, but not the 8 bytes of their block, and putting them back takes a new block.
local SPARE = (" "):rep(16)

-- `read(count)` gives up to so many bytes, and nil at the end.
function Feed.new(read)
  return setmetatable({ read = read, held = 0, pause = 0 }, Feed)
end

-- Appends as much as fits, and returns its size. If that is anything, `lead` comes first, and is not counted.
function Feed:fill(message, lead)
  local added = 0
  while self.read do
    local piece = self.rest or self.read(PIECE_BYTES)
    if not piece then
      self.read = nil
      break
    end
    self.rest = piece
    local count = #piece
    while message:append((added == 0 and lead or "") .. piece:sub(1, count)) <= 0 do
      -- With nothing to send, no room will come, so less must do.
      count = added == 0 and message:output() == 0 and count // 2 or 0
      if count == 0 then return added end
    end
    self.rest, added = count < #piece and piece:sub(count + 1) or nil, added + count
  end
  return added
end

-- Puts the bytes before the message's own, and returns how many may be forwarded.
-- It holds its last byte back until the end, since HAProxy ends a message that is whole and has no bytes left.
function Feed:before(message, holds_on)
  local own = self.read and #(message:body() or "") - self.held or 0
  local added = self:fill(message, own > 0 and SPARE)
  if added > 0 and own > 0 then
    -- Not `insert`, which damages a buffer that it has to defragment in several releases.
    local all, own_end = message:body(), self.held + own
    message:remove(0, #all)
    assert(message:append(all:sub(1, self.held) .. all:sub(-added) .. all:sub(self.held + 1, own_end)) > 0)
  end
  -- HAProxy does not always call again once it has sent. The timer can be moved but not cleared,
  -- and HAProxy loops on one that stays expired, as one of 0 does.
  self.pause = added > 0 and 1 or math.min(self.pause + 1, LONGEST_PAUSE_MS)
  filter.wake_time(self.read and self.pause or NEVER_MS)
  local ready = self.held + added
  local is_over = not (self.read or holds_on)
  self.held = is_over and 0 or math.min(ready, 1)
  return is_over and message:input() or ready - self.held
end

-- The same, and drops the message's own bytes. It ends with them, or HAProxy would close the client's connection.
-- A message that ends with its connection has no mark to wait for.
function Feed:in_place_of(message, has_end_mark)
  if message:input() > self.held then message:remove(self.held) end
  return self:before(message, has_end_mark and not message:eom())
end

return Feed
