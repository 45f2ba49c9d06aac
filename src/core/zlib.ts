import { lazy } from './lazy.js';

export const zlib = lazy((): typeof import('node:zlib') => require('node:zlib'));
