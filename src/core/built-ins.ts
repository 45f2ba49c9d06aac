// Node's modules that take milliseconds to load, which a program that only scans text seldom needs.

import { lazy } from './lazy.js';

export const crypto = lazy((): typeof import('node:crypto') => require('node:crypto'));
export const zlib = lazy((): typeof import('node:zlib') => require('node:zlib'));
