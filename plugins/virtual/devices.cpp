// All virtual devices of the process, behind one lock.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <deque>
#include <utility>

#include "plugins/virtual/arguments.h"
#include "plugins/virtual/factory.h"
#include "plugins/virtual/variable_use.h"
#include "process/locks.h"
#include "process/modules.h"

namespace mapsan {
namespace {

Lock& devices_lock() { return lock_named(LockName::virtual_devices); }

std::vector<HostAddress> addresses_given(const VirtualDevices::Request& request,
                                         const gomp::MapArguments& made,
                                         std::span<void* const> pointers) {
  std::vector<HostAddress> given;
  for (std::size_t index = 0; index < made.count; ++index)
    given.insert(given.end(), {HostAddress(made.addresses[index]), HostAddress(pointers[index])});
  for (const Item& item : request.construct.items) given.push_back(item.range.begin);
  return given;
}

class OpenRegion final : public VirtualDevices::Region {
 public:
  // `construct` has the references that its beginning has taken.
  OpenRegion(VirtualDevice& device, Construct construct, std::span<const PointerItem> pointers)
      : device_(device), construct_(std::move(construct)) {
    for (const PointerItem& pointer : pointers) {
      if (pointer.when == PointerItem::When::attach)
        detached_.push_back({PointerItem::When::detach, pointer.at});
    }
  }

  void end() override {
    const std::scoped_lock held(devices_lock());
    device_.exit(construct_, detached_);
  }

 private:
  VirtualDevice& device_;
  Construct construct_;
  std::vector<PointerItem> detached_;
};

class DeviceSet final : public VirtualDevices {
 public:
  DeviceSet(int count, const Environment& environment, rebuilt::DeviceMemory* memory);

  [[nodiscard]] int count() const override { return static_cast<int>(devices_.size()); }
  void add_variable(HostRange variable, bool is_link) override;
  void share_variable(HostRange variable) override;
  void share(HostRange storage) override;
  void share_all() override;
  void forget_variables(HostRange storage) override;
  Exclusion exclude_other_constructs() override {
    return runs_one_at_a_time_ ? Exclusion(*running_construct_) : Exclusion();
  }
  bool may_use(const Kernel& kernel, HostRange variable) override;
  bool run_kernel(const Request& request, Kernel& kernel) override;
  bool move_data(const Request& request) override;
  std::unique_ptr<Region> begin_region(const Request& request) override;
  std::optional<std::uintptr_t> answer(const ApiCall& call) override;
  DeviceAddress address_of(int device, HostAddress host) override;
  HostAddress host_address_of(int device, DeviceAddress address) override;
  Found find(int device, HostRange host) override;
  std::size_t bytes_in_use(int device) override;
  std::vector<HostRange> unattached_in(int device, HostRange object) override;
  void drop(int device, HostAddress host) override;
  bool owns(int device, DeviceAddress address) override;

 private:
  // Replaces each of `addresses` that the construct maps by its address in a kernel.
  std::unique_ptr<Region> enter(const Request& request, std::span<void*> addresses);
  void learn_code_of(const Kernel& kernel);

  rebuilt::DeviceMemory* memory_;
  std::deque<VirtualDevice> devices_;
  VariableUse use_;
  std::recursive_mutex* running_construct_ = new std::recursive_mutex;
  std::atomic<bool> runs_one_at_a_time_ = false;
};

DeviceSet::DeviceSet(int count, const Environment& environment, rebuilt::DeviceMemory* memory)
    : memory_(memory) {
  for (int number = 0; number < count; ++number) devices_.emplace_back(environment, memory);
  static constinit DeviceSet* only = nullptr;
  only = this;
  // The thread whose construct was running is not in the child.
  pthread_atfork(nullptr, nullptr, [] { std::construct_at(only->running_construct_); });
}

void DeviceSet::add_variable(HostRange variable, bool is_link) {
  const bool is_writable = !is_constant(variable.begin);
  const std::scoped_lock held(devices_lock());
  if (is_writable) runs_one_at_a_time_ = true;
  use_.add(variable);
  for (VirtualDevice& device : devices_) {
    if (!is_link) {
      device.add_variable(variable, is_writable);
    } else if (is_writable) {
      device.add_link_variable(variable);
    }
  }
}

void DeviceSet::share_variable(HostRange variable) {
  const std::scoped_lock held(devices_lock());
  // The pointers that are attached in it still change places.
  runs_one_at_a_time_ = true;
  use_.add(variable);
  for (VirtualDevice& device : devices_) device.share_variable(variable);
}

void DeviceSet::share(HostRange storage) {
  const std::scoped_lock held(devices_lock());
  runs_one_at_a_time_ = true;
  use_.expect_unlisted();
  for (VirtualDevice& device : devices_) device.share(storage);
}

void DeviceSet::forget_variables(HostRange storage) {
  const std::scoped_lock held(devices_lock());
  use_.remove(storage);
  for (VirtualDevice& device : devices_) device.forget_variables(storage);
}

void DeviceSet::share_all() {
  const std::scoped_lock held(devices_lock());
  for (VirtualDevice& device : devices_) device.share_all();
}

std::unique_ptr<VirtualDevices::Region> DeviceSet::enter(const Request& request,
                                                         std::span<void*> addresses) {
  Construct entered = request.construct;
  VirtualDevice& device = devices_[entered.device];
  const std::vector<PointerItem> pointers =
      gomp::pointer_items(request.construct, request.arguments);
  {
    const std::scoped_lock held(devices_lock());
    entered.holds = device.enter(request.construct, pointers, addresses);
    for (const PointerItem& pointer : pointers) {
      if (runs_one_at_a_time_ && device.holds({pointer.at, sizeof(void*)}))
        use_.point_to(HostAddress(device.value_of(pointer)) + pointer.bias);
    }
  }
  if (!entered.holds) return nullptr;
  return std::make_unique<OpenRegion>(device, std::move(entered), pointers);
}

std::unique_ptr<VirtualDevices::Region> DeviceSet::begin_region(const Request& request) {
  const gomp::MapArguments& given = request.arguments;
  std::vector<void*> addresses(given.addresses, given.addresses + given.count);
  std::unique_ptr<Region> region = enter(request, addresses);
  if (!region) return nullptr;
  for (const Item& item : request.construct.items) {
    if (item.returns_address) given.addresses[item.argument] = addresses[item.argument];
  }
  return region;
}

void DeviceSet::learn_code_of(const Kernel& kernel) {
  std::unique_lock held(devices_lock());
  if (!use_.needs_code_of(kernel.code())) return;
  held.unlock();
  const std::optional<KernelCode> code = kernel.read_code();
  held.lock();
  use_.add_kernel(kernel.code(), code);
}

bool DeviceSet::may_use(const Kernel& kernel, HostRange variable) {
  learn_code_of(kernel);
  const std::scoped_lock held(devices_lock());
  return use_.may_name(kernel.code(), variable.begin);
}

bool DeviceSet::run_kernel(const Request& request, Kernel& kernel) {
  VirtualDevice& device = devices_[request.construct.device];
  gomp::Kept kept(request.arguments, nullptr);
  // The private data may be in a variable that is about to be exchanged, and a rebuilt kernel must not
  // read the host's.
  if ((runs_one_at_a_time_ || memory_) && !kernel.has_private_data()) kept.copy_private_data();
  for (const Item& item : request.construct.items) {
    if (item.is_private && item.implicit) kept.make_private(item.argument);
  }
  const gomp::MapArguments made = kept.arguments();
  const std::unique_ptr<Region> region = enter(request, {made.addresses, made.count});
  if (!region) return false;
  std::vector<void*> pointers(made.count);
  if (runs_one_at_a_time_) learn_code_of(kernel);
  std::optional<std::vector<HostRange>> variables;
  bool exchanges = false;
  {
    const std::scoped_lock held(devices_lock());
    gomp::prepare_arguments(device, request.arguments, made, pointers);
    gomp::translate_held_pointers(device, request.construct, made, pointers);
    if (runs_one_at_a_time_)
      variables = use_.of_kernel(kernel.code(), addresses_given(request, made, pointers));
    exchanges = device.exchanges_any_of(variables);
  }
  const auto exchange = [&] {
    if (!exchanges) return;
    const std::scoped_lock held(devices_lock());
    device.exchange(variables);
  };
  if (exchanges) kernel.hold_host_threads();
  kernel.starts(variables);
  exchange();
  kernel.run(made);
  exchange();
  kernel.ends();
  if (exchanges) kernel.release_host_threads();
  region->end();
  return true;
}

bool DeviceSet::move_data(const Request& request) {
  const Construct& construct = request.construct;
  if (construct.kind == ConstructKind::enter_data) return begin_region(request) != nullptr;
  VirtualDevice& device = devices_[construct.device];
  std::vector<PointerItem> detached = gomp::pointer_items(construct, request.arguments);
  std::erase_if(detached, [](const PointerItem& each) { return !each.detaches(); });
  const std::scoped_lock held(devices_lock());
  return construct.kind == ConstructKind::exit_data ? device.exit(construct, detached)
                                                    : device.update(construct);
}

std::optional<std::uintptr_t> DeviceSet::answer(const ApiCall& call) {
  const Operand& target = call.target;
  if (call.routine == Routine::copy || call.routine == Routine::set || target.device < 0 ||
      target.device >= count())
    return {};
  const std::scoped_lock held(devices_lock());
  VirtualDevice& device = devices_[target.device];
  const HostAddress host(target.address);
  switch (call.routine) {
    case Routine::allocate:
      return HostAddress(device.allocate(target.size)).value();
    case Routine::free:
      return device.free(host.pointer()), 0;
    case Routine::associate:
      return device.associate({host, target.size},
                              DeviceAddress(call.source.address + call.source.offset))
                 ? 0
                 : EINVAL;
    case Routine::disassociate:
      return device.disassociate(host) ? 0 : EINVAL;
    case Routine::is_present:
      return !host || device.shares_all() || device.holds({host, target.size}) ? 1 : 0;
    case Routine::mapped_pointer:
      if (device.shares_all()) return host.value();
      if (const DeviceAddress copy = device.address_of(host)) return copy.value();
      // Storage that is shared may be in a declare directive.
      return device.find({host, 1}).is_shared ? host.value() : 0;
    case Routine::is_accessible:
      return device.shares_all() ? 1 : 0;
    default:
      return {};
  }
}

DeviceAddress DeviceSet::address_of(int device, HostAddress host) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].address_of(host);
}

HostAddress DeviceSet::host_address_of(int device, DeviceAddress address) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].host_address_of(address);
}

std::size_t DeviceSet::bytes_in_use(int device) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].bytes_in_use();
}

VirtualDevices::Found DeviceSet::find(int device, HostRange host) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].find(host);
}

std::vector<HostRange> DeviceSet::unattached_in(int device, HostRange object) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].unattached_in(object);
}

void DeviceSet::drop(int device, HostAddress host) {
  const std::scoped_lock held(devices_lock());
  devices_[device].drop(host);
}

bool DeviceSet::owns(int device, DeviceAddress address) {
  const std::scoped_lock held(devices_lock());
  return devices_[device].owns(address);
}

}  // namespace

std::unique_ptr<VirtualDevices> make_virtual_devices(int count, const Environment& environment,
                                                     rebuilt::Observer* observer) {
  return std::make_unique<DeviceSet>(count, environment,
                                     observer ? &observer->device_memory : nullptr);
}

}  // namespace mapsan
