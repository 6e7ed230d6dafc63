// FORWARD
export * from '../secrets.ts';
