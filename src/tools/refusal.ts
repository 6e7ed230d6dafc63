// FORWARD
export * from './denial.ts';
