// FORWARD
export * from '../lock.ts';
