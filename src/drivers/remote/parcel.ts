import { gunzipSync, gzipSync } from 'node:zlib';
import type { Parcel } from './protocol.ts';

const LARGEST_UNPACKED_BYTES = 256 * 1024 ** 2;

export function pack<T>(value: T): Parcel {
  return gzipSync(JSON.stringify(value));
}

export function unpack<T>(parcel: Parcel): T {
  return JSON.parse(gunzipSync(parcel, { maxOutputLength: LARGEST_UNPACKED_BYTES }).toString());
}
