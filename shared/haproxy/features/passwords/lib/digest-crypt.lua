-- The hashes that repeat a digest: MD5 crypt ($1$ and $apr1$) and SHA crypt ($5$ and $6$).
local crypt_text = require("crypt-text")

local digest_crypt = {}

local BYTES_FOR_A_STEP = 20000

local function stretched(bytes, length) return bytes:rep(length // #bytes + 1):sub(1, length) end

-- One piece for each bit of the length, the lowest first.
local function by_bits(length, if_set, if_clear)
  if length == 0 then return "" end
  return (length & 1 == 1 and if_set or if_clear) .. by_bits(length >> 1, if_set, if_clear)
end

local function repeated(digest, name, sum, password, salt, rounds)
  -- What goes with the sum comes round again after 2 * 3 * 7 rounds.
  local others = {}
  for round = 0, 41 do
    local middle = (round % 3 > 0 and salt or "") .. (round % 7 > 0 and password or "")
    others[round] = round & 1 == 1 and password .. middle or middle .. password
  end
  local step = BYTES_FOR_A_STEP // (80 + #password)
  for round = 0, rounds - 1 do
    sum = digest(round & 1 == 1 and others[round % 42] .. sum or sum .. others[round % 42], name)
    if round % step == step - 1 then coroutine.yield() end
  end
  return sum
end

local function encode(sum, order)
  local bytes = {}
  for position, from in ipairs(order) do bytes[position] = sum:sub(from + 1, from + 1) end
  return crypt_text.encode(table.concat(bytes))
end

local MD5_ORDER = { 12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11 }

-- Each three bytes lie a third of the sum apart, and turn by one place from group to group.
local function sha_order(size)
  local order, third, turn = {}, size // 3, size == 64 and 1 or -1
  for group = 0, third - 1 do
    for place = 2, 0, -1 do order[#order + 1] = group + third * ((place + turn * group) % 3) end
  end
  for position = 3 * third, size - 1 do order[#order + 1] = position end
  return order
end

function digest_crypt.md5(digest, password, magic, salt)
  local filler = stretched(digest(password .. salt .. password, "md5"), #password)
  local sum = digest(password .. magic .. salt .. filler .. by_bits(#password, "\0", password:sub(1, 1)), "md5")
  return encode(repeated(digest, "md5", sum, password, salt, 1000), MD5_ORDER)
end

function digest_crypt.sha(digest, password, name, salt, rounds)
  local other = digest(password .. salt .. password, name)
  local sum = digest(password .. salt .. stretched(other, #password) .. by_bits(#password, other, password), name)
  local for_password = stretched(digest(password:rep(#password), name), #password)
  local for_salt = stretched(digest(salt:rep(16 + sum:byte()), name), #salt)
  return encode(repeated(digest, name, sum, for_password, for_salt, rounds), sha_order(#sum))
end

return digest_crypt
