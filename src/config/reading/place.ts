// FORWARD
export * from './values.ts';
