// FORWARD
export * from './task-labels.tsx';
