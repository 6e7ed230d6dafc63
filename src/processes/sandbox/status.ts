// FORWARD
export * from './os-sandbox.ts';
