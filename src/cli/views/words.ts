// FORWARD
export * from './format.ts';
