import { once } from "node:events";
import { get } from "node:http";
import { create, createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { createChannel, createClient, Status } from "nice-grpc";
import { HealthDefinition } from "nice-grpc-server-health";
import { ServerReflectionService } from "nice-grpc-server-reflection";
import reflection from "nice-grpc-server-reflection/lib/proto/grpc/reflection/v1/reflection_pb.js";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { ConfigServiceDefinition } from "../../lib/gen/rowbridge/config/v1/config.js";
import { CoordinatorServiceDefinition } from "../../lib/gen/rowbridge/coordinator/v1/coordinator.js";
import { SequenceAdminServiceDefinition } from "../../lib/gen/rowbridge/sequence/v1/admin.js";
import { SequenceServiceDefinition } from "../../lib/gen/rowbridge/sequence/v1/sequence.js";
import { SinkWriterServiceDefinition } from "../../lib/gen/rowbridge/sinkwriter/v1/sinkwriter.js";
import { Peer } from "../../lib/rpc/client.js";
import { Rowbridge, rowbridge, startRowbridge } from "../support/rowbridge.js";

const token = "a-token";
const SERVICES = [
  HealthDefinition,
  ConfigServiceDefinition,
  CoordinatorServiceDefinition,
  SinkWriterServiceDefinition,
  SequenceServiceDefinition,
  SequenceAdminServiceDefinition,
];
const SERVING = 1;

let server;
beforeAll(async () => {
  server = await startRowbridge({ pipelines: {} }, { env: { ROWBRIDGE_TOKEN: token } });
  return () => server.kill();
});

function client(service, token) {
  const peer = new Peer(server.grpcAddress, { token });
  onTestFinished(() => peer.close());
  return peer.client(service);
}

async function http(path, headers = {}) {
  const [response] = await once(get(`http://${server.httpAddress}${path}`, { headers }), "response");
  return { status: response.statusCode, body: (await response.toArray()).join("") };
}

test("reflection lists each service, and gives every file that its description needs", async () => {
  const reflector = client(ServerReflectionService, token);
  const ask = async (fill) => {
    const request = async function* () {
      yield fill(new reflection.ServerReflectionRequest());
    };
    const replies = [];
    for await (const reply of reflector.serverReflectionInfo(request())) replies.push(reply);
    return replies[0];
  };
  const file = async (fill) =>
    fromBinary(
      FileDescriptorProtoSchema,
      (await ask(fill)).getFileDescriptorResponse().getFileDescriptorProtoList_asU8()[0],
    );

  const listed = (await ask((request) => request.setListServices("")))
    .getListServicesResponse()
    .getServiceList();
  const names = listed.map((service) => service.getName());
  expect(names).toEqual(SERVICES.map(({ fullName }) => fullName));
  for (const symbol of [...names, "google.rpc.BadRequest"]) {
    const root = await file((request) => request.setFileContainingSymbol(symbol));
    const files = new Map([[root.name, root]]);
    for (const { dependency } of files.values()) {
      for (const name of dependency)
        files.set(name, await file((request) => request.setFileByFilename(name)));
    }
    const withImports = (name) => [...files.get(name).dependency.flatMap(withImports), files.get(name)];
    const set = create(FileDescriptorSetSchema, { file: [...new Set(withImports(root.name))] });
    expect(createFileRegistry(set).get(symbol)).toBeDefined();
  }
});

test("gRPC health needs no token", async () => {
  for (const service of ["", ...SERVICES.slice(1).map(({ fullName }) => fullName)]) {
    expect(await client(HealthDefinition).check({ service })).toEqual({ status: SERVING });
  }
});

test.each([undefined, "wrong", `${token}x`])("with the token %s, every service refuses", async (given) => {
  const refused = { code: "unauthenticated" };
  const watch = client(ConfigServiceDefinition, given).watch({ parent: "namespaces/default" });
  await expect(watch[Symbol.asyncIterator]().next()).rejects.toMatchObject(refused);
  await expect(client(CoordinatorServiceDefinition, given).getPlacement({})).rejects.toMatchObject(refused);
  await expect(client(SinkWriterServiceDefinition, given).checkPipeline({})).rejects.toMatchObject(refused);
  await expect(client(SequenceAdminServiceDefinition, given).checkSequence({})).rejects.toMatchObject(
    refused,
  );
  expect((await http("/metrics", given ? { authorization: `Bearer ${given}` } : {})).status).toBe(401);
});

test("a plain client sees the standard status code", async () => {
  const channel = createChannel(server.grpcAddress);
  onTestFinished(() => channel.close());
  await expect(createClient(ConfigServiceDefinition, channel).getStatus({})).rejects.toMatchObject({
    code: Status.UNAUTHENTICATED,
  });
});

test("the command presents its token", async () => {
  expect((await server.command("status")).code).toBe(0);
  expect(await rowbridge(["status", "--server", server.grpcAddress])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("ROWBRIDGE_TOKEN"),
  });
});

test("/healthz tells a stranger only whether all is well; Host and Origin are checked", async () => {
  const authorization = `Bearer ${token}`;
  expect(await http("/healthz")).toEqual({ status: 200, body: '{"healthy":true}\n' });
  expect((await http("/metrics", { authorization, host: "localhost:1" })).body).toContain("target_info");
  expect((await http("/metrics", { authorization, host: "127.0.0.1.example.com" })).status).toBe(403);
  expect((await http("/healthz", { origin: "http://example.com" })).status).toBe(403);
  expect((await http("/healthz", { origin: `http://${server.httpAddress}` })).status).toBe(200);
});

test.each(["--listen", "--http"])("%s beyond loopback needs a token", async (flag) => {
  const { code, stderr } = await new Rowbridge(
    { pipelines: {} },
    { args: [flag, "0.0.0.0:0"] },
  ).runUntilCaughtUp();
  expect(code).toBe(2);
  expect(stderr).toContain("there is no token");
});
