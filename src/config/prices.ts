// FORWARD
export * from './models.ts';
