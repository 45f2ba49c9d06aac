/**
 * Sets a record or, with a length above 0, appends to it. A group's records are listed by when they expire, with
 * their sizes in a hash, so that the group loses only its own.
 */
export const WRITE = `
local name, listed, sizes = KEYS[1], KEYS[2], KEYS[3]
local text, ttl, maxLength, now, maxBytes = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
if maxLength == 0 then
  redis.call('SET', name, text)
elseif redis.call('APPEND', name, text) > maxLength then
  local half = redis.call('GETRANGE', name, -math.floor(maxLength / 2), -1)
  local cut = string.find(half, '\\n', 1, true)
  redis.call('SET', name, cut and string.sub(half, cut) or text)
end
local size = redis.call('STRLEN', name) + 256
local total = redis.call('HINCRBY', sizes, '', size - (redis.call('HGET', sizes, name) or 0))
redis.call('HSET', sizes, name, size)
redis.call('ZADD', listed, now + ttl, name)
for _ = 1, 64 do
  local oldest = redis.call('ZRANGE', listed, 0, 0, 'WITHSCORES')
  if oldest[1] == name or (total <= maxBytes and tonumber(oldest[2]) > now) then break end
  total = redis.call('HINCRBY', sizes, '', 0 - (redis.call('HGET', sizes, oldest[1]) or 0))
  if tonumber(oldest[2]) > now then redis.call('DEL', oldest[1]) end
  redis.call('ZREM', listed, oldest[1])
  redis.call('HDEL', sizes, oldest[1])
end
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ttl) end`;

/**
 * Fails as a write would. It also fails in the last 2% of the memory of a server that evicts nothing, which are left
 * for responses that are under way. Where INFO is not allowed, there is no such margin.
 */
export const CHECK_ROOM = `
local info = redis.pcall('INFO', 'memory')
if type(info) == 'string' and string.find(info, 'maxmemory_policy:noeviction', 1, true) then
  local function bytes(name) return tonumber(string.match(info, '\\n' .. name .. ':(%d+)')) or 0 end
  local limit = bytes('maxmemory')
  if limit > 0 and bytes('used_memory') - bytes('mem_not_counted_for_evict') > limit * 0.98 then
    return redis.error_reply('OOM nearly full')
  end
end
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])`;
