// FORWARD
export * from './open-errand.ts';
