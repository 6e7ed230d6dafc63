// FORWARD
export * from './web-fetch.ts';
