-- yescrypt in the one flavour that crypt(3) writes: `j`, without parallelism or extra time.
-- A block is a list of 64-bit words. Their halves stand in the shuffled order on which the definition builds.
local crypt_text = require("crypt-text")

local WORDS_FOR_A_STEP = 1024
local QUARTERS = {
  { 0, 4, 8, 12 }, { 5, 9, 13, 1 }, { 10, 14, 2, 6 }, { 15, 3, 7, 11 },
  { 0, 1, 2, 3 }, { 5, 6, 7, 4 }, { 10, 11, 8, 9 }, { 15, 12, 13, 14 },
}

local function hmac(digest, key, message)
  local function padded(mask)
    return ((key .. ("\0"):rep(64 - #key)):gsub(".", function(byte) return string.char(byte:byte() ~ mask) end))
  end
  return digest(padded(0x5c) .. digest(padded(0x36) .. message, "sha256"), "sha256")
end

-- With one iteration.
local function pbkdf2(digest, key, salt, length)
  local parts = {}
  for number = 1, length // 32 do
    parts[number] = hmac(digest, key, salt .. string.pack(">I4", number))
    if number % 16 == 0 then coroutine.yield() end
  end
  return table.concat(parts)
end

-- A factor of 5 shuffles, and one of 13 undoes that.
local function shuffled(bytes, factor)
  local halves = {}
  for position = 0, #bytes // 4 - 1 do
    local from = 4 * (position & ~15 | position * factor & 15)
    halves[position + 1] = bytes:sub(from + 1, from + 4)
  end
  return table.concat(halves)
end

local function words_of(format, bytes)
  local words = { string.unpack(format, bytes) }
  words[#words] = nil
  return words
end

local function turned(sum, by) return (sum << by | (sum & 0xffffffff) >> 32 - by) & 0xffffffff end

-- On the eight words after `offset`.
local function salsa20(block, offset, rounds)
  local x = {}
  for word = 0, 7 do
    x[word * 10 & 15], x[word * 10 + 5 & 15] = block[offset + word + 1] & 0xffffffff, block[offset + word + 1] >> 32
  end
  for _ = 1, rounds // 2 do
    for _, quarter in ipairs(QUARTERS) do
      local a, b, c, d = quarter[1], quarter[2], quarter[3], quarter[4]
      x[b] = x[b] ~ turned(x[a] + x[d], 7)
      x[c] = x[c] ~ turned(x[b] + x[a], 9)
      x[d] = x[d] ~ turned(x[c] + x[b], 13)
      x[a] = x[a] ~ turned(x[d] + x[c], 18)
    end
  end
  for word = 0, 7 do
    local before = block[offset + word + 1]
    block[offset + word + 1] = (before >> 32) + x[word * 10 + 5 & 15] << 32 | before + x[word * 10 & 15] & 0xffffffff
  end
end

-- Fills the three boxes as scrypt would, from the block's first 16 words. Each box is two lists, for its word pairs.
local function new_boxes(block)
  local boxes = { {}, {}, {}, {}, {}, {}, written = 0 }
  for turn = 0, 95 do
    local box = 5 - 2 * (turn // 32)
    for pair = 0, 7 do
      local position = turn % 32 * 8 + pair
      boxes[box][position], boxes[box + 1][position] = block[2 * pair + 1], block[2 * pair + 2]
    end
    for offset = 0, 8, 8 do
      for word = 1, 8 do block[offset + word] = block[offset + word] ~ block[8 - offset + word] end
      salsa20(block, offset, 8)
    end
    if turn % 8 == 0 then coroutine.yield() end
  end
  return boxes
end

-- BlockMix with pwxform. Nearly all the time goes here, so its six rounds are written out.
local function mix(block, boxes)
  local a0, b0, a1, b1, a2, b2 = table.unpack(boxes)
  local written, previous = boxes.written, #block - 8
  for offset = 0, #block - 8, 8 do
    for lane = 0, 3 do
      local own, other, at = offset + 2 * lane + 1, previous + 2 * lane + 1, written + lane
      local a, b = block[own] ~ block[other], block[own + 1] ~ block[other + 1]
      local i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      a2[at], b2[at] = a, b
      i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      a2[at + 4], b2[at + 4] = a, b
      i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      a2[at + 8], b2[at + 8] = a, b
      i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      a2[at + 12], b2[at + 12] = a, b
      i, j = a >> 4 & 255, a >> 36 & 255
      a, b = (a >> 32) * (a & 0xffffffff) + a0[i] ~ a1[j], (b >> 32) * (b & 0xffffffff) + b0[i] ~ b1[j]
      block[own], block[own + 1] = a, b
    end
    a0, b0, a1, b1, a2, b2 = a2, b2, a0, b0, a1, b1
    written, previous = written + 16 & 255, offset
  end
  boxes[1], boxes[2], boxes[3], boxes[4], boxes[5], boxes[6], boxes.written = a0, b0, a1, b1, a2, b2, written
  salsa20(block, previous, 2)
end

-- Earlier blocks are kept as strings, which take half the memory of lists.
local function smix(block, boxes, format, count)
  local memory, size, power = {}, #block, 1
  local step = WORDS_FOR_A_STEP // size
  local function take_in(position)
    local words = { string.unpack(format, memory[position]) }
    for word = 1, size do block[word] = block[word] ~ words[word] end
  end
  for turn = 0, count - 1 do
    memory[turn] = string.pack(format, table.unpack(block))
    if turn == 2 * power then power = turn end
    if turn > 1 then take_in((block[size - 7] & power - 1) + turn - power) end
    mix(block, boxes)
    if turn % step == 0 then coroutine.yield() end
  end
  for turn = 1, (count + 2) // 3 + 1 & ~1 do
    local position = block[size - 7] & count - 1
    take_in(position)
    memory[position] = string.pack(format, table.unpack(block))
    mix(block, boxes)
    if turn % step == 0 then coroutine.yield() end
  end
end

local function derive(digest, label, password, salt, count, size)
  local format = "<" .. ("j"):rep(size // 8)
  local bytes = pbkdf2(digest, hmac(digest, label, password), salt, size)
  local block = words_of(format, shuffled(bytes, 5))
  local key = hmac(digest, bytes:sub(-64), bytes:sub(1, 32))
  smix(block, new_boxes(block), format, count)
  return pbkdf2(digest, key, shuffled(string.pack(format, table.unpack(block)), 13), 32)
end

-- It fills `count` blocks of `size` bytes.
return function(digest, password, salt_text, count, size)
  local salt = crypt_text.decode(salt_text)
  if count * size >= 16 << 20 then password = derive(digest, "yescrypt-prehash", password, salt, count >> 6, size) end
  local key = derive(digest, "yescrypt", password, salt, count, size)
  return crypt_text.encode(digest(hmac(digest, key, "Client Key"), "sha256"))
end
