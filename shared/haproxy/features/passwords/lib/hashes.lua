-- The htpasswd formats that can be checked without crypt(3), and so can change without a reload.
local hashes = {}

local CRYPT_ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
local CRYPT_BYTE_ORDER = { { 1, 7, 13 }, { 2, 8, 14 }, { 3, 9, 15 }, { 4, 10, 16 }, { 5, 11, 6 }, { 12 } }

-- Compares digests, so that the time taken says nothing of where the texts differ.
function hashes.equal(txn, a, b)
  return txn.c:digest(a, "sha256") == txn.c:digest(b, "sha256")
end

local function crypt_base64(sum)
  local characters = {}
  for _, group in ipairs(CRYPT_BYTE_ORDER) do
    local bits = 0
    for _, position in ipairs(group) do bits = bits << 8 | sum:byte(position) end
    for shift = 0, #group * 6, 6 do
      local index = (bits >> shift & 63) + 1
      characters[#characters + 1] = CRYPT_ALPHABET:sub(index, index)
    end
  end
  return table.concat(characters)
end

local function md5_crypt(txn, password, magic, salt)
  local function md5(data) return txn.c:digest(data, "md5") end
  local filler = md5(password .. salt .. password):rep(#password // 16 + 1):sub(1, #password)
  local seed, length = password .. magic .. salt .. filler, #password
  while length > 0 do
    seed, length = seed .. (length & 1 == 1 and "\0" or password:sub(1, 1)), length >> 1
  end
  local sum = md5(seed)
  for round = 0, 999 do
    local middle = (round % 3 > 0 and salt or "") .. (round % 7 > 0 and password or "")
    sum = md5(round % 2 == 1 and password .. middle .. sum or sum .. middle .. password)
  end
  return crypt_base64(sum)
end

-- `hash` is one that SCRIPTED in shared/routing/secrets/passwords.ts matches.
function hashes.matches(txn, hash, password)
  local scheme, value = hash:match("^{(%u+)}(.*)")
  if scheme == "PLAIN" then return hashes.equal(txn, value, password) end
  if scheme then
    local stored = txn.c:b64dec(value)
    return stored ~= nil and hashes.equal(txn, stored:sub(1, 20), txn.c:digest(password .. stored:sub(21), "sha1"))
  end
  local magic, salt, sum = hash:match("^(%$%w+%$)([^$]*)%$(.*)")
  return hashes.equal(txn, sum, md5_crypt(txn, password, magic, salt))
end

return hashes
