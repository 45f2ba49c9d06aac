// Checks of values whose punctuation or letter case matters. Each takes the value as written.

/** An IPv6 address, with or without a zone and a prefix length. */
export function ipv6(value: string): boolean {
  // Without a digit it is a name such as `Face::add`. Too few colons: a time of day.
  if (!/\d/.test(value) || (!value.includes('::') && value.split(':').length < 7)) return false;
  const { isIPv6 } = require('node:net') as typeof import('node:net');
  return isIPv6(value.replace(/[%/].*/, ''));
}
