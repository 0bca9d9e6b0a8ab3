export type Goal = readonly [text: string, isMet: boolean];

/** Prints each goal, and fails the process if one is missed. */
export function judge(goals: readonly Goal[]): void {
  for (const [text, isMet] of goals) console.log(`${text}: ${isMet ? "met" : "MISSED"}`);
  if (goals.some(([, isMet]) => !isMet)) process.exitCode = 1;
}
