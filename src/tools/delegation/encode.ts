// FORWARD
export * from './shorten.ts';
