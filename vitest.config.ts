import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{cli,lib,services,test,tools}/**/*.test.ts", "examples/plugin/*.test.js"],
    // They are slow: `npm run test:package` and `npm run test:examples` run them.
    exclude: ["test/package/**", "test/examples/**"],
    globalSetup: "test/support/global-setup.ts",
    // Most tests wait for real servers; the limits only end a hang.
    testTimeout: 120_000,
    hookTimeout: 180_000,
    maxWorkers: 2,
  },
});
