/** For a long list of words in the source, which takes fewer lines without quotes and commas. */
export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));
