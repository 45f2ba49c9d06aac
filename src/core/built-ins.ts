// Node's modules that take milliseconds to load, which a program that only scans text seldom needs.

import { lazy } from './lazy.js';

export const crypto = lazy((): typeof import('node:crypto') => require('node:crypto'));
export const zlib = lazy((): typeof import('node:zlib') => require('node:zlib'));
const perfHooks = lazy((): typeof import('node:perf_hooks') => require('node:perf_hooks'));

/** In milliseconds. Fake timers replace the global `performance`, and not this one. */
export const now = (): number => perfHooks().performance.now();
