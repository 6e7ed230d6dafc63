// FORWARD
export * from '../folders.ts';
