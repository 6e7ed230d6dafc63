// FORWARD
export * from './parse.ts';
